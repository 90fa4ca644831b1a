from smsguard.management.commands import pause


class Command(pause.Command):
    help = "Undoes `pause`, for one agent or for everything."
    paused = False
