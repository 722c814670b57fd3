include(CMakePackageConfigHelpers)
include(${CMAKE_CURRENT_LIST_DIR}/Platform.cmake)

# The package suits any architecture, and decides for itself whether its libraries do.
write_basic_package_version_file(${PROJECT_BINARY_DIR}/hooklineConfigVersion.cmake
                                 COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
hookline_name_platform(platform)
configure_file(cmake/hooklineConfig.cmake.in ${PROJECT_BINARY_DIR}/package/hooklineConfig.cmake @ONLY)

# The rules for one layout: that of `cmake --install`, or Debian's in Packages.cmake. The names of
# its components begin with the prefix. A further argument, EXCLUDE_FROM_ALL, goes to every rule.
function(hookline_install prefix)
  foreach(component command usage library development python lua)
    set(in_${component} COMPONENT ${prefix}${component} ${ARGN})
  endforeach()
  set(export ${prefix}hookline)

  install(TARGETS hookline_probes EXPORT ${export} ${in_development})
  install(TARGETS hookline_probes EXPORT ${export}_headers ${in_development})
  install(TARGETS hookline_lane EXPORT ${export} ARCHIVE ${in_development})
  install(DIRECTORY probes/include/ TYPE INCLUDE ${in_development})
  if(TARGET hookline_runtime)
    install(TARGETS hookline_runtime hookline_runtime_shared hookline_testing EXPORT ${export}
            ARCHIVE ${in_development}
            LIBRARY ${in_library} NAMELINK_COMPONENT ${prefix}development)
    install(DIRECTORY runtime/include/ TYPE INCLUDE ${in_development})
    install(TARGETS hookline_log hookline_coverage hookline_tracepoint
            LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/hookline ${in_command})
  endif()
  if(TARGET hookline_python)
    install(TARGETS hookline_python LIBRARY DESTINATION ${HOOKLINE_PYTHON_INSTALL_DIR} ${in_python})
  endif()
  if(TARGET hookline_lua)
    install(TARGETS hookline_lua RUNTIME ${in_lua})
  endif()
  if(TARGET hookline_command)
    install(TARGETS hookline_command RUNTIME ${in_command})
    install(DIRECTORY bpf/tools deploy examples/adapters DESTINATION ${CMAKE_INSTALL_DATADIR}/hookline
            USE_SOURCE_PERMISSIONS ${in_command})
  endif()
  if(TARGET hookline_usage)
    set(share ${PROJECT_BINARY_DIR}/share)
    install(FILES ${share}/hookline.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 ${in_usage})
    install(FILES ${share}/hookline.bash RENAME hookline
            DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions ${in_usage})
    install(FILES ${share}/_hookline DESTINATION ${HOOKLINE_ZSH_COMPLETION_DIR} ${in_usage})
  endif()
  install(FILES CHANGELOG.md LICENSE LICENSE-MIT README.md TYPE DOC ${in_command})
  install(DIRECTORY docs TYPE DOC ${in_command})

  set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/hookline)
  install(EXPORT ${export}_headers NAMESPACE hookline:: FILE hooklineHeaders.cmake DESTINATION ${package_dir}
          ${in_development})
  install(EXPORT ${export} NAMESPACE hookline:: FILE hooklineTargets.cmake DESTINATION ${package_dir}
          ${in_development})
  install(FILES cmake/Platform.cmake RENAME hooklinePlatform.cmake DESTINATION ${package_dir} ${in_development})
  install(FILES ${PROJECT_BINARY_DIR}/package/hooklineConfig.cmake ${PROJECT_BINARY_DIR}/hooklineConfigVersion.cmake
          DESTINATION ${package_dir} ${in_development})

  # A build for another architecture does not search lib64 or lib/x86_64-linux-gnu, but does share.
  set(shared_dir ${CMAKE_INSTALL_DATADIR}/cmake/hookline)
  cmake_path(ABSOLUTE_PATH package_dir BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE to)
  cmake_path(ABSOLUTE_PATH shared_dir BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE from)
  file(RELATIVE_PATH to_package ${from} ${to})
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/package/${export}.cmake @ONLY
       CONTENT "include(\${CMAKE_CURRENT_LIST_DIR}/@to_package@/hooklineConfig.cmake)\n")
  install(FILES ${PROJECT_BINARY_DIR}/package/${export}.cmake RENAME hooklineConfig.cmake
          DESTINATION ${shared_dir} ${in_development})
  install(FILES ${PROJECT_BINARY_DIR}/hooklineConfigVersion.cmake DESTINATION ${shared_dir} ${in_development})

  if(NOT TARGET hookline_runtime)
    return()
  endif()

  # The prefix is found from the file's own place, so `cmake --install --prefix` works.
  cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE libraries)
  file(RELATIVE_PATH pc_to_includes ${libraries}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(cmake/hookline.pc.in ${PROJECT_BINARY_DIR}/${export}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${export}.pc RENAME hookline.pc
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig ${in_development})
endfunction()

hookline_install("")
