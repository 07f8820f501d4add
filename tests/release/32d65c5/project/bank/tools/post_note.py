from toolcheck import Ok, Refusal

from bank.generated.post_note import bind


def run(args, ctx):
    if args.ledger == "L999":
        raise Refusal("LEDGER_FULL")
    ctx.deps.write(args, ctx)
    return Ok({"length": len(args.text)}, "Noted.")


tool = bind(run=run)
