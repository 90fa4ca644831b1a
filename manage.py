#!/usr/bin/env python
from smsguard.cli import main

if __name__ == "__main__":
    main()
