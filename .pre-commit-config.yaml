# The hooks run the versions in uv.lock, so they agree with CI.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --fix
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format
        language: system
        types: [python]
      - id: imports
        name: import order of packages
        entry: .venv/bin/lint-imports
        language: system
        types: [python]
        pass_filenames: false
