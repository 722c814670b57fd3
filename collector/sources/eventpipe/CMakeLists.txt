hookline_folder(USES sources sources/uprobe/stream)
