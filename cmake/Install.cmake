include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/hookline)
install(TARGETS hookline_probes EXPORT hookline)
install(DIRECTORY probes/include/ TYPE INCLUDE)
if(TARGET hookline_runtime)
  install(TARGETS hookline_runtime hookline_runtime_shared hookline_testing EXPORT hookline)
  install(TARGETS hookline_log LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/hookline)
  install(DIRECTORY runtime/include/ TYPE INCLUDE)
endif()
if(TARGET hookline_python)
  install(TARGETS hookline_python LIBRARY DESTINATION ${HOOKLINE_PYTHON_INSTALL_DIR} COMPONENT python)
endif()
if(TARGET hookline_lua)
  install(TARGETS hookline_lua)
endif()
if(TARGET hookline_command)
  install(TARGETS hookline_command)
  install(DIRECTORY bpf/tools DESTINATION ${CMAKE_INSTALL_DATADIR}/hookline USE_SOURCE_PERMISSIONS)
  install(DIRECTORY deploy DESTINATION ${CMAKE_INSTALL_DATADIR}/hookline)
endif()
if(TARGET hookline_usage)
  install(FILES ${PROJECT_BINARY_DIR}/share/hookline.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1
          COMPONENT usage)
  install(FILES ${PROJECT_BINARY_DIR}/share/hookline.bash RENAME hookline
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions COMPONENT usage)
  install(FILES ${PROJECT_BINARY_DIR}/share/_hookline DESTINATION ${HOOKLINE_ZSH_COMPLETION_DIR}
          COMPONENT usage)
endif()
install(FILES LICENSE README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

install(EXPORT hookline NAMESPACE hookline:: FILE hooklineConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(${PROJECT_BINARY_DIR}/hooklineConfigVersion.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/hooklineConfigVersion.cmake DESTINATION ${package_dir})

# The prefix is found from the file's own place, so `cmake --install --prefix` works.
file(RELATIVE_PATH pc_to_includes ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/hookline.pc.in ${PROJECT_BINARY_DIR}/hookline.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/hookline.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
