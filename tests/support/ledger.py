"""A payment tool whose every run leaves a line in a file, so that processes can count them."""

import os
import signal

from toolcheck import Context, Preview, Refusal

from support.tools import closed, make_box, make_tool

PAYER = Context(user_id="u1", tenant_id="t1", permissions={"pay"})
REVIEWER = Context(user_id="u2", tenant_id="t1", permissions={"approve:pay"})
OPERATOR = Context(user_id="u3", tenant_id="t1", permissions={"settle:pay"})

PARAMETERS = closed(
    ["cents"],
    cents={"type": "integer"},
    account={"type": "string", "x-sensitive": True},
    notify={"type": "boolean", "default": True},
)


class Ledger:
    """`die_in` names the step in which the process kills itself; `before_paying` is a hook."""

    def __init__(self, folder, store):
        self.folder, self.store = folder, store
        self.is_open, self.wording, self.die_in = True, "Pay", None
        self.before_paying = lambda: None
        self.boxes = []

    def box(self, contract=None, **options):
        keys = {"risk": "high", "permissions": ["pay"]}
        keys |= {"review_if": {"properties": {"cents": {"minimum": 50_000}}}, **(contract or {})}
        parameters = keys.pop("parameters", PARAMETERS)
        rules = {"is_open": self._rule}
        tool = make_tool(
            parameters, name="pay", run=self._pay, rules=rules, preview=self._preview, **keys
        )
        audit = self.folder / "audit.jsonl"
        self.boxes.append(make_box(tool, **{"store": self.store, "audit": audit, **options}))
        return self.boxes[-1]

    def close(self):
        for box in self.boxes:
            box.close()

    @property
    def payments(self):
        path = self.folder / "payments"
        return (
            [int(line.split()[0]) for line in path.read_text().splitlines()]
            if path.exists()
            else []
        )

    def _step(self, name):
        if self.die_in == name:
            os.kill(os.getpid(), signal.SIGKILL)

    def _rule(self, args, ctx):
        self._step("rule")
        if not self.is_open:
            raise Refusal("CLOSED")

    def _preview(self, args, ctx):
        return Preview(
            f"{self.wording} {args['cents']} to {args.get('account')}", [args.get("account", "-")]
        )

    def _pay(self, args, ctx):
        self._step("handler start")
        self.before_paying()
        with (self.folder / "payments").open("a") as payments:
            payments.write(f"{args['cents']} {ctx.idempotency_key}\n")
        self._step("handler end")
        return {"paid": args["cents"], "to": args.get("account"), "by": ctx.user_id}
