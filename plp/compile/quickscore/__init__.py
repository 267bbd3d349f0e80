"""The polynomial classes of Cozman and Mauá (2016), however wide the program's graph.

In a noisy-or network with negative findings, and with one rule per atom and positive findings, each
finding says that none of some *triggers* fires. A trigger is a value of a probabilistic fact, its
*cause*, perhaps with a coin of its own. So the causes stay independent given the findings, and each
query is a product over causes (Heckerman's Quickscore). Nothing is subtracted on the way.
"""
