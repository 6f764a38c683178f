from dataclasses import dataclass


@dataclass
class Customer:
    id: int
    name: str
    password: str  # A real shop keeps only a hash.
    plan: str


@dataclass
class Order:
    id: int
    customer_id: int
    item: str
    status: str


CUSTOMERS = {
    1: Customer(1, "mei", "teapot", "gold"),
    2: Customer(2, "bo", "kettle", "basic"),
}
ORDERS = [
    Order(1001, 1, "a blue teapot", "shipped"),
    Order(1002, 2, "a copper kettle", "paid"),
]
