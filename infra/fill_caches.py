"""Make the word vectors and compile the kernels, by training and labelling synthetic rows."""

import hcrf
from hcrf.demonstrating.synthetic import crawl
from hcrf.training.encoder import word_vectors


def main() -> None:
    if word_vectors("default") is None:
        raise SystemExit("The image needs the default word vectors.")
    rows = [row for site in crawl(rows=40).values() for row in site]
    split = [[field["text"] for field in row["fields"]] for row in rows]
    for segment in (False, True):
        model = hcrf.train(rows, segment=segment, max_iterations=5, track=False).model
        hcrf.evaluate(rows, model, track=False)
        for top_k in (1, 2):
            model.label(split, one_source=True, top_k=top_k)
            if segment:
                model.label([" ".join(fields) for fields in split], top_k=top_k)


if __name__ == "__main__":
    main()
