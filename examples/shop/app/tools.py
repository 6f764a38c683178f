"""What the bot may do in the shop."""

from chatloom import ToolContext
from db.tables import Order
from services import orders


def my_orders(context: ToolContext) -> list[Order]:
    """This customer's orders, each with its status."""
    # Whose they are comes from the login. As an argument, the model could be talked into any id.
    return orders.of_customer(int(context.user_id)) if context.user_id else []
