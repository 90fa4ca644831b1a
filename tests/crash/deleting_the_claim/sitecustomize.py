"""Breaks any smsguard that has this folder on its PYTHONPATH: after a failed call it deletes the claim.

That is the usual way to let a caller try again, and the crash run must catch what follows from it.
"""

from django.db.backends.signals import connection_created


def break_the_ledger(**_):
    from django.db import connection
    from django.db.models import F

    from ledger.core.book import open_book
    from ledger.models import Attempt, Event, Message, Run
    from ledger.sending import calls

    def save_or_forget(result):
        saved = save(result)
        [message] = saved.result()
        if message.state == "unknown":
            with open_book(message.agent_id):
                Event.objects.filter(message=message).delete()
                Attempt.objects.filter(message=message).delete()
                Message.objects.filter(id=message.id).delete()
                Run.objects.filter(id=message.run_id).update(used=F("used") - 1)
            connection.close()
        return saved

    if connection_created.disconnect(break_the_ledger):
        save, calls.save = calls.save, save_or_forget


connection_created.connect(break_the_ledger)
