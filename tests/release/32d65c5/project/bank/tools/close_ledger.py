from bank.generated.close_ledger import bind


async def run(args, ctx):
    ctx.deps.write(args, ctx)
    return {"closed": args.from_.isoformat()}


tool = bind(run=run)
