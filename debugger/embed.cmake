# Writes debug_assets.hpp from the bundle in the folder `generated`.
cmake_minimum_required(VERSION 3.25)
file(READ ${generated}/page-licences.txt notices)
file(READ page/page.html page_html)
string(REPLACE "@notices@" "${notices}" page_html "${page_html}")
file(READ ${generated}/page.css page_css)
file(READ ${generated}/page.js page_js)
# After this in a script, a browser would not take `</script>` for the script's end.
string(REPLACE "<!--" "<!\\x2d-" page_js "${page_js}")
configure_file(assets.hpp.in ${generated}/debug_assets.hpp @ONLY)
file(TOUCH ${generated}/debug_assets.hpp)
