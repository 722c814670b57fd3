hookline_folder(USES sources/uprobe)
