// Scores a record with a text label, through JNA: java -cp jna.jar Score.java MODEL.fatm
import com.sun.jna.Library;
import com.sun.jna.Memory;
import com.sun.jna.Native;
import com.sun.jna.Pointer;
import com.sun.jna.ptr.PointerByReference;
import java.lang.ref.Reference;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Threads may share one. */
public class Score implements AutoCloseable {
    public interface Loader extends Library {
        int fm_open(String path, Pointer options, PointerByReference model, Pointer error);
        void fm_close(Pointer model);
        long fm_n_features(Pointer model);
        long fm_n_outputs(Pointer model, int flags);
        long fm_scratch_size(Pointer model);
        int fm_predict_f64(Pointer model, double[] rows, long count, double[] out, int flags,
                           Pointer scratch, long scratchSize);
        String fm_status_text(int status);
    }

    public interface Rows extends Library {
        int fm_encoder_new(Pointer model, PointerByReference encoder, Pointer error);
        void fm_encoder_free(Pointer encoder);
        int fm_encode_record(Pointer encoder, Pointer fields, long count, double[] row,
                             Pointer listener, Pointer error);
    }

    // The sizes and offsets of fm_error and fm_field, and the values of fm_value_kind.
    static final int ERROR_SIZE = 512, MESSAGE = 12, FIELD_SIZE = 40, KIND = 16, VALUE = 24;
    static final int MISSING = 0, NUMBER = 1, INTEGER = 2, TEXT = 5;
    static final Loader LOADER = Native.load("fatmodel", Loader.class);
    static final Rows ROWS = Native.load("fatmodel-rows", Rows.class);

    private final PointerByReference model = new PointerByReference();
    private final PointerByReference encoder = new PointerByReference();

    public Score(String path) {
        Memory error = newError();
        if (LOADER.fm_open(path, null, model, error) != 0
                || ROWS.fm_encoder_new(model.getValue(), encoder, error) != 0) {
            LOADER.fm_close(model.getValue());
            throw new IllegalArgumentException(error.getString(MESSAGE, "UTF-8"));
        }
    }

    public void close() {
        ROWS.fm_encoder_free(encoder.getValue());
        LOADER.fm_close(model.getValue());
    }

    private static Memory newError() {
        Memory error = new Memory(ERROR_SIZE);
        error.setLong(0, ERROR_SIZE);
        return error;
    }

    private static Memory putText(Pointer place, String text) {
        byte[] bytes = text.getBytes(StandardCharsets.UTF_8);
        Memory copy = new Memory(bytes.length + 1);
        copy.write(0, bytes, 0, bytes.length);
        place.setPointer(0, copy);
        place.setLong(8, bytes.length);
        return copy;
    }

    private static void putField(Pointer field, String name, Object value, List<Memory> texts) {
        texts.add(putText(field, name));
        if (value == null) {
            field.setInt(KIND, MISSING);
        } else if (value instanceof String label) {
            field.setInt(KIND, TEXT);
            texts.add(putText(field.share(VALUE), label));
        } else if (value instanceof Integer || value instanceof Long) {
            field.setInt(KIND, INTEGER);
            field.setLong(VALUE, ((Number) value).longValue());
        } else {
            field.setInt(KIND, NUMBER);
            field.setDouble(VALUE, ((Number) value).doubleValue());
        }
    }

    private double[] encode(Map<String, ?> record) {
        Memory fields = new Memory(record.size() * FIELD_SIZE + 1), error = newError();
        List<Memory> texts = new ArrayList<>();
        int count = 0;
        for (var entry : record.entrySet())
            putField(fields.share(FIELD_SIZE * count++), entry.getKey(), entry.getValue(), texts);
        double[] row = new double[(int) LOADER.fm_n_features(model.getValue())];
        int status = ROWS.fm_encode_record(encoder.getValue(), fields, count, row, null, error);
        Reference.reachabilityFence(texts); // the collector does not see that C reads them
        if (status != 0)
            throw new IllegalArgumentException(error.getString(MESSAGE, "UTF-8"));
        return row;
    }

    public double[] predict(Map<String, ?> record) {
        long size = LOADER.fm_scratch_size(model.getValue());
        double[] out = new double[(int) LOADER.fm_n_outputs(model.getValue(), 0)];
        try (Memory scratch = new Memory(size + 64)) { // a busy service keeps one for each thread
            int status = LOADER.fm_predict_f64(
                    model.getValue(), encode(record), 1, out, 0, scratch.align(64), size);
            if (status != 0)
                throw new IllegalStateException(LOADER.fm_status_text(status));
        }
        return out;
    }

    public static void main(String[] arguments) {
        Map<String, Object> parcel = new HashMap<>(Map.of(
                "carrier", "drone", "distance_km", 24.4, "weight_kg", 15.38, "hour", 0, "stops", 4));
        parcel.put("rain_mm", null);
        try (Score model = new Score(arguments[0])) {
            System.out.println(model.predict(parcel)[0]);
        }
    }
}
