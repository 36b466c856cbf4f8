from crossmimic.cli.main import main

raise SystemExit(main())
