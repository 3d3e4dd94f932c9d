#!/usr/bin/env python3
"""Prints a table of made-up card payments, of which about 2% are fraud. docs/rare-classes.md trains on it."""

import math
import random
import sys

SHOPS = {"grocer": -1.0, "fuel": -0.5, "clothes": 0.0, "travel": 0.8, "electronics": 1.6}


def payment(number: int, draw: random.Random) -> str:
    amount = draw.lognormvariate(3.5, 1)
    hour = int(draw.triangular(0, 24, 15))
    shop = draw.choices(list(SHOPS), [5, 3, 2, 1, 1])[0]
    card_days = int(draw.expovariate(1 / 600))
    is_abroad = draw.random() < 0.12
    risk = -7.4 + 1.7 * (math.log(amount) - 3.5) + SHOPS[shop] + 3 * (hour < 6) + 2.5 * is_abroad + 3 * (card_days < 60)
    label = "fraud" if draw.random() < 1 / (1 + math.exp(-risk)) else "legit"
    return f"P{number:06},{amount:.2f},{hour},{shop},{card_days},{is_abroad},{draw.randrange(100)},{label}"


def main(rows: int) -> None:
    draw = random.Random(rows)
    print("id,amount,hour,shop,card_days,abroad,battery,label")
    for number in range(rows):
        print(payment(number, draw))


if __name__ == "__main__":
    main(int(sys.argv[1]))
