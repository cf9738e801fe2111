/* Says where a node is in the file, and in the Python source if the exporter recorded that. */
#include "pack/readers/onnx/origin.h"

#include <string.h>

#include "pack/readers/onnx_file/newer.h"

enum { LONGEST_PATH = 4096 };

/* PyTorch puts a stack trace in a node's metadata: File "net.py", line 31, in forward */
struct frame {
    const char *file, *line;
    int file_length, line_length;
};

static void find_last_frame(const char *at, const char *end, struct frame *frame)
{
    static const char marker[] = "\", line ";
    const char *start = at;
    while ((at = memmem(at, (size_t)(end - at), marker, sizeof marker - 1))) {
        const char *file = at, *line = at + sizeof marker - 1;
        while (file > start && at - file < LONGEST_PATH && !strchr("/\\\"", file[-1]))
            file--;
        *frame = (struct frame){file, line, (int)(at - file), 0};
        for (at = line; at < end && *at >= '0' && *at <= '9'; at++)
            frame->line_length++;
    }
}

const char *onnx_node_place(struct arena *arena, const Onnx__NodeProto *node, size_t index,
                            const char *outer)
{
    struct frame frame = {"", "", 0, 0};
    struct bytes entry;
    for (size_t i = 0; (entry = onnx_node_metadata(node, i)).data; i++)
        find_last_frame((const char *)entry.data, (const char *)entry.data + entry.size, &frame);
    bool named = *node->name, traced = frame.file_length;
    return arena_format(arena, "%.400s%snode %zu%s%.120s%s (%.60s%s%.*s%s%.*s)", outer ? outer : "",
                        outer ? ", in it " : "", index, named ? " '" : "", node->name,
                        named ? "'" : "", node->op_type, traced ? ", " : "", frame.file_length,
                        frame.file, traced ? ":" : "", frame.line_length, frame.line);
}
