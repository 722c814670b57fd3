hookline_folder(USES runtimes)

# The adapter tells the user which bridge this build has.
if(TARGET hookline_python)
  set(BUILT_IN_BRIDGE "has it for Python ${python_bridge_version}")
  add_dependencies(${folder} hookline_python_loader)
else()
  set(BUILT_IN_BRIDGE "was built without it, for lack of python3-dev")
endif()
configure_file(cpython.toml cpython.toml @ONLY)
hookline_embed(${folder} embedded_cpython_adapter ${CMAKE_CURRENT_BINARY_DIR}/cpython.toml)
hookline_embed(${folder} embedded_python_bridge ${python_bridge_files})
