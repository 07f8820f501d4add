# Each hook reads the whole project. They always run, because pre-commit passes on no deleted
# file, and a deleted contract is both drift and a breaking change.
- id: toolcheck-drift
  name: toolcheck drift
  description: Fails if the generated package is not what the contracts give.
  entry: toolcheck generate --check
  language: python
  pass_filenames: false
  always_run: true

- id: toolcheck-lint
  name: toolcheck lint
  description: Fails on poor parameter design in the contracts.
  entry: toolcheck lint
  language: python
  pass_filenames: false
  always_run: true

- id: toolcheck-diff
  name: toolcheck diff
  description: Fails if a contract breaks callers or weakens a guard, compared with HEAD.
  entry: toolcheck diff HEAD
  language: python
  pass_filenames: false
  always_run: true
