# Names the platform that a build is for, such as Linux-x86_64-64bit. Installed libraries are
# offered only to a project whose platform has the same name.
function(hookline_name_platform result)
  # The compiler's own folder is right even where a cross build has not named its processor.
  set(processor "${CMAKE_SYSTEM_PROCESSOR}")
  if(CMAKE_LIBRARY_ARCHITECTURE MATCHES "^([^-]+)-")
    set(processor ${CMAKE_MATCH_1})
  endif()
  string(TOLOWER "${processor}" processor)
  string(REGEX REPLACE "^(amd64|x64)$" x86_64 processor "${processor}")
  string(REGEX REPLACE "^arm64$" aarch64 processor "${processor}")
  string(REGEX REPLACE "^i[3-6]86$" x86 processor "${processor}")

  set(platform "${CMAKE_SYSTEM_NAME}-${processor}")
  if(CMAKE_SIZEOF_VOID_P)
    math(EXPR bits "${CMAKE_SIZEOF_VOID_P} * 8")
    string(APPEND platform -${bits}bit)
  endif()
  if("${CMAKE_C_IMPLICIT_LINK_DIRECTORIES};${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES}" MATCHES "-musl")
    string(APPEND platform -musl)
  endif()
  set(${result} ${platform} PARENT_SCOPE)
endfunction()
