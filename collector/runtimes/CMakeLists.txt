hookline_folder(USES binary/code outputs/metrics sources)
