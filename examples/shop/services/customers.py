from secrets import compare_digest

from db.tables import CUSTOMERS, Customer


def find(id: int) -> Customer | None:
    return CUSTOMERS.get(id)


def with_password(name: str, password: str) -> Customer | None:
    for customer in CUSTOMERS.values():
        if customer.name == name and compare_digest(customer.password.encode(), password.encode()):
            return customer
    return None
