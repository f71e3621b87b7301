"""A bot that answers through a channel, sets reminders, and is patient with a busy provider."""

import asyncio
import re
from datetime import datetime, timedelta

import golden

BACK_OFF_MINUTES = (2, 4, 8, 16)


class Reminders:
    def __init__(self, send=None, model=None):
        self.send = send or golden.current().send
        self.model = model or golden.current().model
        self.pending = set()

    async def on_message(self, text):
        if request := re.fullmatch(r"Remind me in (\d+) days to (.+)", text):
            delay = timedelta(days=int(request[1]))
            self.pending.add(task := asyncio.create_task(self.remind(delay, request[2])))
            task.add_done_callback(self.pending.discard)
            self.send(f"I'll remind you on {datetime.now() + delay:%A at %H:%M}.")
        else:
            await self.answer(text)

    async def remind(self, delay, what):
        await asyncio.sleep(delay.total_seconds())
        self.send(f"It's {datetime.now():%A %H:%M}: time to {what}.")

    async def answer(self, text):
        for minutes in (*BACK_OFF_MINUTES, None):
            try:
                answer = await self.model.complete([{"role": "user", "content": text}])
            except golden.Overloaded:
                if minutes is None:
                    raise
                self.send(f"{datetime.now():%H:%M} The service is busy. I'll try again in {minutes} minutes.")
                await asyncio.sleep(minutes * 60)
            else:
                self.send(f"{datetime.now():%H:%M} {answer.text}")
                return
