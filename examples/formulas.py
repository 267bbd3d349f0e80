"""Learn to read handwritten formulas from their values alone: python examples/formulas.py

Needs the extra `torch`, and scikit-learn for its copy of the UCI handwritten digits (E. Alpaydin
and C. Kaynak). The operators are drawn here, with noise. A formula has one, three or five
symbols, so the samples of a batch have different queries.
"""

import random
from time import perf_counter

import torch
from sklearn.datasets import load_digits
from torch import nn

import plp

PROGRAM = """
nn(digits, [Image], D, digit) :: digit(Image, D).
nn(operators, [Image], O, [plus, minus, times]) :: operator(Image, O).
digit(D) :- between(0, 9, D).

% The symbols so far are worth Sum + Product, and `times` goes on with the product.
value([X|Xs], V) :- digit(X, D), value(Xs, 0, D, V).
value([], Sum, Product, V) :- V is Sum + Product.
value([O,X|Xs], Sum, Product, V) :-
    operator(O, Name), digit(X, D), step(Name, D, Sum, Product, S, P), value(Xs, S, P, V).
step(plus, D, Sum, Product, S, D) :- S is Sum + Product.
step(minus, D, Sum, Product, S, P) :- S is Sum + Product, P is -D.
step(times, D, Sum, Product, Sum, P) :- P is Product * D.
"""
FORMULAS_IN_A_BATCH = 32


def drawn(operator):
    """Return an image of 8x8 pixels, a little off centre."""
    image = torch.eye(8).maximum(torch.eye(8).flip(0)) * (operator == "*")
    image[4, 1:7] += operator in "+-"
    image[1:7, 4] += operator == "+"
    image = image.roll((random.randint(-1, 1), random.randint(-1, 1)), (0, 1))
    return (image + 0.2 * torch.randn(8, 8)).clamp(0, 1).flatten()


def formula(images, digits):
    """Return the names of some symbols, their images, and the formula's value."""
    first, *others = random.sample(range(len(images)), random.randint(1, 3))
    symbols, terms = [images[first]], [int(digits[first])]
    for other in others:
        operator, digit = random.choice("+-*"), int(digits[other])
        symbols += [drawn(operator), images[other]]
        terms.append(
            {"+": digit, "-": -digit}[operator] if operator != "*" else terms.pop() * digit
        )
    names = "abcde"[: len(symbols)]
    return ",".join(names), dict(zip(names, symbols, strict=True)), sum(terms)


def reader(classes):
    return nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, classes))


def main(steps=1000, seed=0):
    start = perf_counter()
    random.seed(seed)
    torch.manual_seed(seed)
    images, digits = map(torch.tensor, load_digits(return_X_y=True))
    train, test = (
        (images[own].float() / 16, digits[own])
        for own in torch.randperm(len(images)).tensor_split([1400])
    )
    samples = [
        {"query": f"value([{names}], {value})", "tensors": tensors}
        for names, tensors, value in (formula(*train) for _ in range(1500))
    ]

    networks = {"digits": reader(10), "operators": reader(3)}
    program = plp.parse(PROGRAM).to_torch(networks=networks, logits=True)
    optimiser = torch.optim.Adam(program.parameters(), lr=3e-3)
    for step in range(steps):
        loss = -program.log_probability(random.sample(samples, FORMULAS_IN_A_BATCH)).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        if step % 100 == 0:
            print(f"step {step:3}: loss {loss.item():.3f}")

    held_out = [formula(*test) for _ in range(300)]
    answers = program.predict(
        {"query": f"value([{names}], V)", "tensors": tensors} for names, tensors, _ in held_out
    )
    right = sum(x.bindings["V"] == value for x, (*_, value) in zip(answers, held_out, strict=True))
    print(f"trained in {perf_counter() - start:.1f} s; {right} of 300 new formulas are right")
    return right / len(held_out)


if __name__ == "__main__":
    torch.set_num_threads(1)  # more threads only slow down networks this small
    main()
