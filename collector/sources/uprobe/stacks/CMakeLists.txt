hookline_folder(USES binary/code sources)
