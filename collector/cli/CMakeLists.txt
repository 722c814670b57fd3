hookline_folder(USES cli/* inspect/* outputs/*)
