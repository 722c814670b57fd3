hookline_folder(USES sources/uprobe/movers sources/uprobe/stream)
