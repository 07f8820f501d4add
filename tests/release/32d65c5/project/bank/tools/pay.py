from toolcheck import Preview, Refusal

from bank.generated.pay import Result, bind


def ledger_is_open(args, ctx):
    if args.ledger == "L000":
        raise Refusal("LEDGER_CLOSED")


def preview(args, ctx):
    summary = f"Pay {args.cents} {args.currency} to {args.account}, for a fee of {ctx.deps.fee}"
    return Preview(summary, [args.ledger, ctx.values["workspace"]])


def run(args, ctx):
    ctx.deps.write(args, ctx)
    return Result(paid=args.cents)


tool = bind(run=run, rules={"ledger_is_open": ledger_is_open}, preview=preview)
