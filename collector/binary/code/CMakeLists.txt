hookline_folder(USES binary)
