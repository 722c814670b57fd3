hookline_folder(USES sources/uprobe/plan launch/audit)
