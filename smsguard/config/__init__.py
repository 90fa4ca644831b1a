"""Agents and templates as a TOML file: `smsguard config export` writes one, and `config apply` follows one."""
