from proxy_addon.cli import main

main()
