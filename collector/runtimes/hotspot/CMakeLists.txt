hookline_folder(USES runtimes)
hookline_embed(${folder} embedded_hotspot_adapter hotspot.toml)
