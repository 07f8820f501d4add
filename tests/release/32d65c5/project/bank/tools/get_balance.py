from bank.generated.get_balance import Result, bind

tool = bind(run=lambda args, ctx: Result(cents=700))
