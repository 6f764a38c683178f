from prometheus_client.parser import text_string_to_metric_families


def samples_in(text):
    """Each value by its name and its labels' values, in the order of the labels' names."""
    samples = {}
    for family in text_string_to_metric_families(text):
        for sample in family.samples:
            labels = [value for _, value in sorted(sample.labels.items())]
            name = " ".join([sample.name.removeprefix("chatloom_"), *labels]).strip()
            assert name not in samples
            samples[name] = sample.value
    return samples
