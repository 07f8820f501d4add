"""Running every rule over a set of contracts."""

from collections.abc import Iterable

from ..._base.text.jsontext import pointer
from ..._contracts.contract import Contract
from ..._contracts.loading.faults import Origin
from ..._contracts.rules import rules_of
from ..findings import Finding
from .ignores import Ignores
from .naming import rarer_spellings
from .rules import CHECKS, RULES
from .settings import Settings
from .subject import Conventions, Subject


def lint(contracts: Iterable[Contract], settings: Settings) -> list[Finding]:
    """The findings in loaded contracts, by file and line.

    One in a shared file is given once, under the first tool that does not ignore it.
    """
    tools = list(map(_subject, contracts))
    by_name = {tool.contract.name: tool.contract for tool in tools}
    compiled = rules_of(by_name.values(), complete=False)
    conventions = Conventions(settings.max_parameters, rarer_spellings(tools), by_name, compiled)
    rules = [rule for rule in RULES.values() if rule.id not in settings.ignore]
    found: dict[tuple[str, str, Origin], Finding] = {}
    for tool in tools:
        ignores = Ignores(tool)
        for rule in rules:
            for problem in CHECKS[rule.id](tool, conventions):
                origin = tool.origin(problem.at)
                document = tool.document(origin)
                if document is None or (key := (rule.id, document.shown, origin)) in found:
                    continue
                if not ignores.cover(rule.id, problem):
                    file, line = tool.source.position(origin)
                    found[key] = Finding(
                        tool=tool.contract.name,
                        rule=rule.id,
                        severity=settings.severity.get(rule.id, rule.severity),
                        file=file,
                        line=line,
                        path=pointer(origin.path),
                        message=problem.message,
                        fix=problem.fix,
                    )
    return sorted(found.values(), key=lambda finding: (finding.file, finding.line or 0))


def _subject(contract: Contract) -> Subject:
    if contract._source is None:
        raise ValueError(f"{contract.name} was not loaded from a file, so it cannot be linted")
    return Subject(contract, contract._source)
