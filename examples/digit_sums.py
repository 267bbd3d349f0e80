"""Learn to read handwritten digits from the sums of pairs alone: python examples/digit_sums.py

Needs the extra `torch`, and scikit-learn for its copy of the UCI handwritten digits (E. Alpaydin
and C. Kaynak). No digit's own label is seen in training.
"""

from time import perf_counter

import torch
from sklearn.datasets import load_digits
from torch import nn

import plp

PROGRAM = """
nn(reader, [Image], Y, [0,1,2,3,4,5,6,7,8,9]) :: digit(Image, Y).
sum(S) :- digit(first, A), digit(second, B), S is A + B.
"""
PAIRS_IN_A_BATCH = 64


def main(steps=1500, seed=0):
    start = perf_counter()
    torch.manual_seed(seed)
    images, digits = map(torch.tensor, load_digits(return_X_y=True))
    images = images.float() / 16
    train, test = torch.randperm(len(images)).tensor_split([1400])
    # Each image is in one pair only, so that no digit can be worked out from several sums.
    firsts, seconds = train.view(2, -1)
    sums = digits[firsts] + digits[seconds]

    reader = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10), nn.Softmax(-1))
    program = plp.parse(PROGRAM).to_torch(observable="sum(_)", networks={"reader": reader})
    labels = program.observe(f"sum({total})" for total in sums.tolist())
    optimiser = torch.optim.Adam(program.parameters(), lr=3e-3)
    for _ in range(steps):
        batch = torch.randint(len(sums), (PAIRS_IN_A_BATCH,))
        data = {"first": images[firsts[batch]], "second": images[seconds[batch]]}
        loss = -program.log_evidence(data, labels[batch]).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    accuracy = (reader(images[test]).argmax(1) == digits[test]).float().mean().item()
    print(f"trained on the sums of {len(sums)} pairs in {perf_counter() - start:.1f} s")
    print(f"{accuracy:.1%} of {len(test)} held-out digits are read correctly")
    return accuracy


if __name__ == "__main__":
    torch.set_num_threads(1)  # more threads only slow down a network this small
    main()
