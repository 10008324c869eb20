"""`python -m gpuap`."""

from gpuap.cli import main

raise SystemExit(main())
