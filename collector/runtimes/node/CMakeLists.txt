hookline_folder(USES runtimes)
hookline_embed(${folder} embedded_node_adapter node.toml)
