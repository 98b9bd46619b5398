{-# LANGUAGE OverloadedStrings #-}

-- | Signatures and dtype rules. The conformance suite has the cases that every client shares.
module SignatureSpec (spec) where

import Data.Aeson (FromJSON, decode, eitherDecodeFileStrict, (.:))
import Data.Aeson.Types (parseEither)
import Data.ByteString (ByteString)
import Data.Foldable (for_)
import Data.Function ((&))
import Data.Map.Strict (Map)
import qualified Data.Map.Strict as Map
import Data.Text (Text)
import Data.Text.Encoding (encodeUtf8)
import Expectations
import qualified Tensorwell as T
import qualified Tensorwell.Signature as S
import Test.Hspec

spec :: Spec
spec = do
  it "follows the published table for every pair of dtypes" $ do
    table <- published "promotion.json"
    parseEither (.: "promote") table `shouldBe` Right (byPair (\a -> fmap T.dtypeName . T.promote a))
    parseEither (.: "can_cast") table `shouldBe` Right (byPair T.canCast)
  it "reads every published spelling" $ do
    rows <- published "dtypes.json"
    dtypes <- either fail pure (traverse (parseEither (\o -> (,) <$> o .: "name" <*> o .: "accepted")) rows)
    for_ (dtypes :: [(Text, [Text])]) $ \(name, spellings) -> for_ spellings $ \spelling ->
      map (T.dtypeName . S.wantedDType) <$> oneTensor ("\"dtype\": \"" <> encodeUtf8 spelling <> "\"")
        `shouldBe` Right [name]
  it "reads the manual's example as the builders make it" $ do
    let ids = S.tensor "input_ids" T.Int64 ["batch", "seq"] & S.withMin 0 & S.withMax 50256
        pixels = S.tensor "pixels" T.Half ["batch", S.Fixed 3, S.AnyLength, S.AnyLength]
    S.readSignature "../../examples/signatures/text_and_image.json"
      `shouldReturn` (S.signature [ids, pixels] & S.withDim "batch" 1 64)
  it "reads a decimal bound exactly, or not at all" $ do
    let greatest text = map S.wantedMax <$> oneTensor ("\"dtype\": \"int64\", \"max\": " <> text)
    greatest "9007199254740993.0" `shouldBe` Right [Just (T.Whole 9007199254740993)]
    greatest "9007199254740993.5" `failsWith` ("MalformedFile", "tensors[0].max")
    greatest "1e999999999" `failsWith` ("MalformedFile", "overflows")
  it "checks fetched tensors in memory" $ do
    client <- T.connect =<< serverUrl
    let x = S.tensor "x" T.ComplexDouble ["n"]
        dims = Map.singleton "n" 3
    tensors <- fmap T.allTensors . T.fetch client =<< S.sample client (S.signature [x]) dims Nothing
    S.check client tensors (S.signature [x, S.optional (S.tensor "y" T.Bool [])]) `shouldReturn` S.Report True dims []
    kinds <$> S.check client tensors (S.signature [x] & S.withDim "n" 0 2) `shouldReturn` [S.ShapeDiffers]
  it "reads a report from a later release" $
    kinds <$> decode "{\"ok\": false, \"dims\": {}, \"took\": 1, \"differences\": [{\"name\": \"x\", \"kind\": \"stride\", \"axis\": 1}]}"
      `shouldBe` Just [S.OtherKind "stride"]
  where
    kinds = map S.differenceKind . S.reportDifferences

published :: FromJSON a => FilePath -> IO a
published name = either fail pure =<< eitherDecodeFileStrict ("../../schemas/" <> name)

byPair :: (T.DType -> T.DType -> a) -> Map Text (Map Text a)
byPair rule = byDType (byDType . rule)

byDType :: (T.DType -> a) -> Map Text a
byDType value = Map.fromList [(T.dtypeName dtype, value dtype) | dtype <- [minBound ..]]

oneTensor :: ByteString -> Either T.TensorwellError [S.TensorSignature]
oneTensor fields =
  S.signatureTensors <$> S.decodeSignature ("{\"tensors\": [{\"name\": \"x\", \"shape\": [], " <> fields <> "}]}")
