# Offers the target hookline_NAME as hookline::NAME, which is also its name once it is installed.
#
# Inside another project that name is an imported target. CMake then lets the project export a
# library that links it, as it would after find_package. With an alias it would refuse.
function(hookline_offer name)
  set_target_properties(hookline_${name} PROPERTIES EXPORT_NAME ${name})
  if(PROJECT_IS_TOP_LEVEL)
    add_library(hookline::${name} ALIAS hookline_${name})
  else()
    add_library(hookline::${name} INTERFACE IMPORTED GLOBAL)
    target_link_libraries(hookline::${name} INTERFACE hookline_${name})
  endif()
endfunction()
