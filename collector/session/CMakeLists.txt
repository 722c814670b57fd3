hookline_folder(USES runtimes/* sources/*)
