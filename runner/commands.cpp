#include "commands.h"

namespace lamina {

std::vector<Command> all_commands() {
  return {
      train_command(),          //
      check_command(),          //
      predict_command(),        //
      evaluate_command(),       //
      explain_command(),        //
      compare_command(),        //
      export_command(),         //
      plugins_command(),        //
      plugins_new_command(),    //
      plugins_check_command(),  //
      bench_command(),          //
      schema_command(),         //
  };
}

}  // namespace lamina
