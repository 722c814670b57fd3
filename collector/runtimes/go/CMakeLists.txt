hookline_folder(USES runtimes)
hookline_embed(${folder} embedded_go_adapter go.toml)
