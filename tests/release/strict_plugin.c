/* A backend that prints each node that it is offered. It runs Flatten, and as the manual advises it
 * declines a node with an attribute that it does not know, which is any. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tinyrt/plugin.h"

static int Supports(void* device, const tinyrt_node* node, tinyrt_message* why) {
  (void)device;
  const int accepted = strcmp(node->op, "Flatten") == 0 && node->attribute_count == 0;
  printf("%s %s, %zu in, %zu out:", accepted ? "accepted" : "declined", node->op, node->input_count,
         node->output_count);
  for (size_t i = 0; i < node->attribute_count; ++i) printf(" %s", node->attributes[i].name);
  puts("");
  snprintf(why->text, sizeof why->text, "an unknown op or attribute");
  return accepted ? TINYRT_OK : TINYRT_UNSUPPORTED;
}

/* The program is the number of bytes to copy. */
static int Compile(void* device, const tinyrt_graph* graph, const tinyrt_compiler* compiler,
                   void** program, size_t* workspace_bytes, tinyrt_message* why) {
  (void)device, (void)compiler, (void)why;
  size_t* bytes = graph->node_count == 1 ? malloc(sizeof *bytes) : NULL;
  if (bytes == NULL) return TINYRT_FAILED;
  *bytes = (size_t)(graph->outputs[0]->dims[0] * graph->outputs[0]->dims[1]) * sizeof(float);
  *program = bytes;
  *workspace_bytes = 0;
  return TINYRT_OK;
}

static int Run(void* program, const tinyrt_call* call, tinyrt_message* why) {
  (void)why;
  memcpy(call->outputs[0].data, call->inputs[0].data, *(const size_t*)program);
  return TINYRT_OK;
}

const tinyrt_backend* tinyrt_get_backend(void) {
  static const tinyrt_backend kTable = {.size = sizeof kTable,
                                        .abi_major = TINYRT_ABI_MAJOR,
                                        .name = "strict",
                                        .device_type = "STRICT",
                                        .supports = Supports,
                                        .compile = Compile,
                                        .run = Run,
                                        .release = free};
  return &kTable;
}
