"""A plan for tomorrow, from Open-Meteo's forecast (https://open-meteo.com, CC BY 4.0).

Set LLM_BASE_URL, LLM_API_KEY and LLM_MODEL, then: python examples/day_plan.py 39.90 116.41
"""

import argparse
import asyncio
import datetime
import os
import sys
from typing import Self

import aiohttp
from pydantic import BaseModel, Field, model_validator

from chatloom import BaseAgentGroup, FrameworkError, ToolDef, agent_def

FORECAST_URL = os.getenv("OPEN_METEO_URL", "https://api.open-meteo.com/v1/forecast")
DAILY = "precipitation_probability_max,precipitation_sum,temperature_2m_min,temperature_2m_max"
LIKELY_PERCENT = 50
RAINY_MM = 1


class PlanIn(BaseModel):
    latitude: float = Field(ge=-90, le=90)
    longitude: float = Field(ge=-180, le=180)
    interests: list[str] = []


class Slot(BaseModel):
    time: str = Field(description="Such as 09:00-11:00.")
    activity: str
    indoors: bool
    reason: str = Field(min_length=1, description="Why it suits the weather.")


class PlanOut(BaseModel):
    date: datetime.date
    rain_likely: bool
    slots: list[Slot] = Field(min_length=3)

    @model_validator(mode="after")
    def stays_dry(self) -> Self:
        """A plan that breaks this rule goes back to the model, with the message."""
        if self.rain_likely and not all(slot.indoors for slot in self.slots):
            raise ValueError("rain is likely, so every slot must be indoors")
        return self


async def forecast(latitude: float, longitude: float) -> dict[str, object]:
    """Tomorrow's weather at a place, in °C, mm and percent."""
    # With `timezone=auto`, the days are the place's own: today there, then tomorrow.
    query = f"latitude={latitude}&longitude={longitude}&daily={DAILY}&timezone=auto&forecast_days=2"
    async with (
        aiohttp.ClientSession(trust_env=True) as http,
        http.get(FORECAST_URL, params=query) as response,
    ):
        if response.status == 400:
            raise ValueError((await response.json())["reason"])
        response.raise_for_status()
        daily = (await response.json())["daily"]
    tomorrow = {name: days[1] for name, days in daily.items()}
    chance, amount = tomorrow["precipitation_probability_max"], tomorrow["precipitation_sum"]
    # Not every weather model gives a probability.
    likely = (amount or 0) >= RAINY_MM if chance is None else chance >= LIKELY_PERCENT
    return {**tomorrow, "rain_likely": likely}


class PlannerAgents(BaseAgentGroup):
    @agent_def(ttl=3600)
    async def plan(self, payload: PlanIn, tools: list[ToolDef] | None = None) -> PlanOut:
        """You plan tomorrow. Get the forecast first, and take the date and rain_likely from it.
        Plan at least three slots, each with its reason. When rain is likely, all are indoors."""
        raise NotImplementedError


async def main() -> None:
    parser = argparse.ArgumentParser(description="Plan tomorrow at a place.")
    parser.add_argument("latitude", type=float)
    parser.add_argument("longitude", type=float)
    parser.add_argument("interests", nargs="*")
    try:
        plan = await PlannerAgents().plan(vars(parser.parse_args()), [forecast])
    except FrameworkError as error:
        sys.exit(error.message)
    print(plan.model_dump_json(indent=2))


if __name__ == "__main__":
    asyncio.run(main())
