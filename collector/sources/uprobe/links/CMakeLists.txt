hookline_folder(USES sources/uprobe/movers sources/uprobe/stacks sources/uprobe/stream)
