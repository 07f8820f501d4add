from bank.generated.credit import bind


def ledger_is_watched(args, ctx):
    return args.ledger == "L007"


def run(args, ctx):
    ctx.deps.write(args, ctx)
    return {"credited": str(args.amount), "to": args.account}


tool = bind(run=run, conditions={"ledger_is_watched": ledger_is_watched})
