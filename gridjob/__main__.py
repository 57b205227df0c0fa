from gridjob.cli.main import main

main()
