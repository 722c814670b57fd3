hookline_folder(USES outputs/comparison outputs/findings outputs/profiles)

find_file(HOOKLINE_CHART_JS chart.min.js HINTS ENV HOOKLINE_CHART_DIR PATHS /usr/share/javascript/chart.js)
if(NOT EXISTS "${HOOKLINE_CHART_JS}")
  message(FATAL_ERROR "The report page needs Chart.js 3. Install Debian's libjs-chart.js, or set the "
                      "environment variable HOOKLINE_CHART_DIR to a folder that holds its chart.min.js.")
endif()
file(GLOB assets CONFIGURE_DEPENDS assets/*)
hookline_embed(${folder} embedded_page_assets ${assets})
hookline_embed(${folder} embedded_chart_library ${HOOKLINE_CHART_JS})
