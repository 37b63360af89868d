from gazelab.cli import main

main()
