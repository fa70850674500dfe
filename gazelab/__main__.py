"""`python -m gazelab`."""

from .cli import main

raise SystemExit(main())
