# Writes to OUTPUT a C++ initialiser {"name", "text"} for each of the FILES under ROOT.
set(table "")
foreach(name ${FILES})
  file(READ ${ROOT}/${name} text)
  string(APPEND table "{\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE ${OUTPUT} "${table}")
