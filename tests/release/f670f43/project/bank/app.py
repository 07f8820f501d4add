from toolcheck import Context, Toolbox, collect_tools


class Books:
    """Keeps each run of a handler. `after_run` stands for whatever then goes wrong."""

    def __init__(self):
        self.runs = []
        self.fee = 10
        self.after_run = lambda: None

    def write(self, args, ctx):
        arguments = args.model_dump(mode="json", by_alias=True)
        self.runs.append(
            {"arguments": arguments, "values": dict(ctx.values), "key": ctx.idempotency_key}
        )
        self.after_run()


def toolbox(books=None, **options):
    return Toolbox(collect_tools("bank.tools"), deps=books or Books(), **options)


def authenticate(request):
    return Context(user_id="auditor", tenant_id="acme", permissions={"audit:read"})
