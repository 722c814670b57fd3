hookline_folder(USES runtimes sources/counters)
hookline_embed(${folder} embedded_hotspot_adapter hotspot.toml)
