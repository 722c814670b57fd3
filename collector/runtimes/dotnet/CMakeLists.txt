hookline_folder(USES runtimes sources/eventpipe)
hookline_embed(${folder} embedded_dotnet_adapter dotnet.toml)
