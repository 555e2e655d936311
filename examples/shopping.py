"""A shopping robot: logs in to two shops, searches both at once, and prints the best price.

python examples/shopping.py kettle
"""

import asyncio
import sys
from decimal import Decimal

from shops import open_shops

from webstudy.algebra import Page
from webstudy.services import Session, get, submit, timeout

LOGIN = {"user": "kim", "password": "sesame"}


async def load(service):
    return Page.from_response(await timeout(10, service))


async def offers_of(shop, wanted):
    page = await load(get(shop))
    page = await load(submit(page.css("form#login"), LOGIN))
    page = await load(submit(page.css("form#search"), {"q": wanted, "in_stock": True}))
    shop_name = page.elem("h1")[0].visible_text
    rows = ([cell.visible_text for cell in row.elem("td")] for row in page.elem("tr"))
    return [(Decimal(price.removeprefix("$")), item, shop_name) for item, price in rows]


async def best_offer(shops, wanted):
    async with Session({"DOWNLOAD_DELAY": 0.1, "ROBOTSTXT_OBEY": True}):
        found = await asyncio.gather(*(offers_of(shop, wanted) for shop in shops))
    return min((offer for offers in found for offer in offers), default=None)


if __name__ == "__main__":
    wanted = " ".join(sys.argv[1:]) or "kettle"
    with open_shops() as shops:
        offer = asyncio.run(best_offer(shops, wanted))
    if offer is None:
        sys.exit(f"No shop has {wanted} in stock.")
    price, item, shop_name = offer
    print(f"{item}: ${price} at {shop_name}")
